"""The HTTP app of both engines. A module here holds one router, and `app.py` lists them."""
