"""Train one model at several sites, whose frames stay where they are."""
