"""The usual models of the field, each given the same training students as ours."""
