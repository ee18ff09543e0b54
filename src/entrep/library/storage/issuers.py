"""Tell apart patients to whom two hospitals gave the same ID."""

from entrep.library.storage.store import TAGS, Facts, LibraryStore

_ISSUER = """SELECT issuer.value FROM facts AS patient JOIN facts AS issuer USING (frame, source)
    WHERE patient.name = 'group' AND patient.value = ? COLLATE NOCASE AND source = ?
    AND issuer.name = 'issuer' LIMIT 1"""


def qualify_patient(store: LibraryStore, tags: Facts) -> Facts:
    """Add the issuer to an ID that another issuer's patient already has.

    Otherwise the ID stays as tables and folders write it, so that their frames are the same patient's.
    """
    if "issuer" not in tags or "group" not in tags:
        return tags
    qualified = f"{tags['group']} ({tags['issuer']})"
    holder = store.value(_ISSUER, tags["group"], TAGS)
    is_taken = holder is not None and holder.casefold() != tags["issuer"].casefold()
    return {**tags, "group": qualified} if is_taken or store.value(_ISSUER, qualified, TAGS) else tags
