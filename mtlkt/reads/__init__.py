"""Asking the tracker. A read changes nothing, and is the same in a notebook and on either engine."""
