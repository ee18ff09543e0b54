"""Read English and Vietnamese text as concepts."""
