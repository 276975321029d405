"""What the web page shows, derived here so that it folds nothing. Only settings are written."""
