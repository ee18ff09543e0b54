"""A library's files and database. All of its SQL is here."""
