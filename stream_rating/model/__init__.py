"""The rating rules and their helpers, compiled by numba. They work on arrays, and never see player ids or files."""
