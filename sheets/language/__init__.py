"""What an author writes: parsing a sheet, checking it, comparing versions and putting rules into words."""
