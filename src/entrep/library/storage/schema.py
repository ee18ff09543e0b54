"""A library's tables."""

from entrep.core.database import Migrations
from entrep.library.storage.filing import file_all_frames

_FRAME = "frame INTEGER PRIMARY KEY REFERENCES frames ON DELETE CASCADE"
_OF_FRAME = "frame INTEGER NOT NULL REFERENCES frames ON DELETE CASCADE"
_OF_IMPORT = "import TEXT NOT NULL REFERENCES imports ON DELETE CASCADE"

MIGRATIONS: Migrations = {
    "0001-archive": (
        "CREATE TABLE settings (name TEXT PRIMARY KEY, value NOT NULL)",
        # One distinct file, however many copies of it there are. Only a video has a duration.
        """CREATE TABLE contents (
            id INTEGER PRIMARY KEY AUTOINCREMENT, digest TEXT NOT NULL UNIQUE, duration REAL
        )""",
        # Paths are bytes, since a file system does not promise valid Unicode. A relative one is in the
        # library's own folder. `said` is a digest of what its tables and folders said when it was last seen.
        """CREATE TABLE files (
            path BLOB NOT NULL, content INTEGER NOT NULL REFERENCES contents ON DELETE CASCADE,
            name TEXT NOT NULL, version TEXT NOT NULL, said TEXT NOT NULL, missing INTEGER NOT NULL DEFAULT 0,
            PRIMARY KEY (path, content)
        )""",
        "CREATE INDEX files_by_content ON files (content)",
        # `record` is the facts under people's labels, as JSON. `revision` tells readers what to load again.
        """CREATE TABLE frames (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            content INTEGER NOT NULL REFERENCES contents ON DELETE CASCADE,
            time REAL, spans TEXT, record TEXT NOT NULL DEFAULT '{}', revision INTEGER NOT NULL DEFAULT 0
        )""",
        "CREATE INDEX frames_by_content ON frames (content)",
        "CREATE INDEX frames_by_revision ON frames (revision)",
        # Each kind of blob has its own table, so that reading one does not wade through the others.
        f"CREATE TABLE features ({_FRAME}, features BLOB NOT NULL, patches BLOB)",
        f"""CREATE TABLE vectors (
            {_FRAME}, flag TEXT, image BLOB NOT NULL, text BLOB NOT NULL, evidence BLOB NOT NULL
        )""",
        f"CREATE TABLE thumbnails ({_FRAME}, jpeg BLOB NOT NULL)",
        f"""CREATE TABLE facts (
            {_OF_FRAME}, source TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL,
            PRIMARY KEY (frame, source, name)
        ) WITHOUT ROWID""",
        # All that people did. `subject` is the search that a mark belongs to.
        """CREATE TABLE changes (
            id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, author TEXT NOT NULL, at TEXT NOT NULL,
            frame INTEGER REFERENCES frames ON DELETE CASCADE, subject TEXT, details TEXT NOT NULL,
            undone_by TEXT, undone_at TEXT
        )""",
        "CREATE INDEX changes_by_frame ON changes (frame)",
        "CREATE INDEX changes_by_subject ON changes (subject)",
        """CREATE TABLE lessons (
            id INTEGER PRIMARY KEY AUTOINCREMENT, model TEXT NOT NULL, heads BLOB NOT NULL,
            frames INTEGER NOT NULL, accepted INTEGER NOT NULL DEFAULT 0
        )""",
        # A lesson's out-of-fold answers for the frames that it learnt from: the next one's "before".
        f"""CREATE TABLE held_out (
            {_OF_FRAME}, lesson INTEGER NOT NULL REFERENCES lessons ON DELETE CASCADE, answers TEXT NOT NULL,
            PRIMARY KEY (frame, lesson)
        ) WITHOUT ROWID""",
        # Contents that were removed on purpose, so that a watched folder does not bring them back.
        "CREATE TABLE removed (digest TEXT PRIMARY KEY) WITHOUT ROWID",
        # A rebuild's work so far.
        f"""CREATE TABLE rebuilt (
            {_FRAME}, model TEXT NOT NULL, flag TEXT, features BLOB NOT NULL, patches BLOB, jpeg BLOB
        )""",
    ),
    "0002-imports": (
        # An import, from its opening to its report. `details` is JSON: the order, and later the counts.
        """CREATE TABLE imports (
            id TEXT PRIMARY KEY, at TEXT NOT NULL, state TEXT NOT NULL, details TEXT NOT NULL
        )""",
        # What a report says of single files. `folder` numbers the folders of one import.
        f"""CREATE TABLE import_lines (
            {_OF_IMPORT}, kind TEXT NOT NULL, path BLOB NOT NULL, cause BLOB NOT NULL, folder INTEGER
        )""",
        "CREATE INDEX import_lines_by_import ON import_lines (import, kind)",
        # Whose files lay in each of those folders, so that the lines can go when the patient does.
        f"CREATE TABLE import_patients ({_OF_IMPORT}, folder INTEGER NOT NULL, patient TEXT NOT NULL)",
        # Frames whose features were made from their thumbnails, to encode again when the originals return.
        f"CREATE TABLE degraded ({_FRAME})",
        "CREATE INDEX facts_by_patient ON facts (value COLLATE NOCASE) WHERE name = 'group'",
    ),
    "0003-examinations": (
        # One row for each ID. `key` decides whether two IDs are the same, and `search` is for finding one.
        """CREATE TABLE patients (
            id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE, name TEXT NOT NULL,
            search TEXT NOT NULL, merged_into INTEGER REFERENCES patients ON DELETE CASCADE
        )""",
        "CREATE INDEX patients_by_merge ON patients (merged_into) WHERE merged_into IS NOT NULL",
        # `day` is empty for a patient's undated frames. A row outlasts its frames' move, which may be undone.
        """CREATE TABLE examinations (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            patient INTEGER NOT NULL REFERENCES patients ON DELETE CASCADE, day TEXT NOT NULL,
            UNIQUE (patient, day)
        )""",
        "ALTER TABLE frames ADD COLUMN examination INTEGER REFERENCES examinations",
        file_all_frames,
        "CREATE INDEX frames_by_examination ON frames (examination)",
        # The frames of a change that concerns several, such as a move or a conclusion.
        f"""CREATE TABLE changed_frames (
            {_OF_FRAME}, change INTEGER NOT NULL REFERENCES changes ON DELETE CASCADE,
            PRIMARY KEY (frame, change)
        ) WITHOUT ROWID""",
        "CREATE INDEX changed_frames_by_change ON changed_frames (change)",
        # A signed report. `pages` is JSON: its HTML in each language. `digest` stands for what it says.
        """CREATE TABLE reports (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            examination INTEGER NOT NULL REFERENCES examinations ON DELETE CASCADE,
            version INTEGER NOT NULL, author TEXT NOT NULL, at TEXT NOT NULL, previous INTEGER NOT NULL,
            digest TEXT NOT NULL, pages TEXT NOT NULL
        )""",
        "CREATE INDEX reports_by_examination ON reports (examination)",
        # A report's own copies, which outlast their frames.
        """CREATE TABLE report_pictures (
            report INTEGER NOT NULL REFERENCES reports ON DELETE CASCADE, frame INTEGER NOT NULL,
            jpeg BLOB NOT NULL, PRIMARY KEY (report, frame)
        )""",
        "CREATE INDEX report_pictures_by_frame ON report_pictures (frame)",
        # An upload's name as it was sent. `name` is only its key.
        "ALTER TABLE files ADD COLUMN title TEXT",
        # A frame's features in a lesson's mirrored or camera-randomised view. They can be made again.
        f"""CREATE TABLE views (
            {_OF_FRAME}, view INTEGER NOT NULL, model TEXT NOT NULL, features BLOB NOT NULL,
            PRIMARY KEY (frame, view)
        )""",
    ),
    "0004-portable-paths": (
        # Windows wrote the paths of uploads with backslashes.
        r"""UPDATE OR REPLACE files SET path = CAST(replace(path, '\', '/') AS BLOB)
            WHERE substr(path, 1, 8) = CAST('uploads\' AS BLOB)""",
    ),
}
