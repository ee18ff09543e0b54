"""What names a library's patients."""

from entrep.library.storage.store import LibraryStore


def patient_ids(store: LibraryStore) -> list[str]:
    """Return every ID, also one that a table or a person has since overruled."""
    given = "SELECT value FROM facts WHERE name = 'group'"
    corrected = "SELECT json_extract(details, '$.group') FROM changes"
    return [patient for (patient,) in store.rows(f"{given} UNION {corrected}") if patient]
