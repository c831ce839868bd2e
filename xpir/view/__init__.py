"""Drawing a program, as an SVG file or as one HTML page."""
