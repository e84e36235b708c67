"""The embedded engine: one process and no broker, with the state and the log in one RocksDB."""
