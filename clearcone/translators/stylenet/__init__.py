"""MSDG-StyleNet: a slice is split into content and style, and drawn again in a centre's style."""
