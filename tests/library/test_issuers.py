from media import write_dicom
from tiny_model import TINY_MODEL

import entrep
from entrep.data.phantoms.frames import Case, draw

EAR = draw(Case("ear-left", 1), size=(160, 120))


def test_equal_ids_from_two_issuers_are_two_patients(tmp_path):
    def add(name, issuer):
        library.add(write_dicom(tmp_path / name, [EAR], PatientID="123", IssuerOfPatientID=issuer))

    with entrep.Library.open(tmp_path / "library", model=entrep.Model.load(TINY_MODEL)) as library:
        for number, issuer in enumerate(["North", "South", "NORTH", "South", ""]):
            add(f"{number}.dcm", issuer)
        assert library.remove(library.frames(patient="123")) == 3
        add("later.dcm", "South")
        assert len(library.frames(patient="123 (South)")) == len(library.frames()) == 3
