"""Patients, their examinations, and reports to sign."""
