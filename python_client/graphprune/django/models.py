"""The app has no models, but Django sends post_migrate only for an app that has this module."""
