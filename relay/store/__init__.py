"""What relay keeps on disk: the database, atomic files and locks."""
