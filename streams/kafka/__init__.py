"""The engine on Apache Kafka. A batch's way is `app.py` (Faust), `engine.py` (the tracker), `partition.py` (commit)."""
