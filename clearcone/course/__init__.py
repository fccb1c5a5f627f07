"""Whether the plan still fits the patient: a course, fraction by fraction."""
