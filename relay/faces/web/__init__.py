"""The daemon's HTTP server: the API, the direct lane's route and the page."""
