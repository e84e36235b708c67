"""Backup, restore and rebuild. Each is one `copy` from a source to a target: a file, a state folder or Kafka topics."""
