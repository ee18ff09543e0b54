"""The web apps, and the accounts, guards and page furniture that they share."""
