"""The web apps, and the accounts, guards and app factory that they share."""
