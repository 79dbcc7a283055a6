"""The steps of rating one match that several rules share."""
