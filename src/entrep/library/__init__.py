"""A searchable archive of frames."""
