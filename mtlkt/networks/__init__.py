"""The trained models, in torch. They read what the fold copied out, and never a table."""
