"""The stages that events pass through: decode, check, batch, admit, rate and encode. `core` drives them."""
