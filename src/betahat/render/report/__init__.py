"""Reports: one HTML file that loads nothing from outside, reads on a phone, and prints well."""
