"""Files of rows and columns, read and written. It builds no pairs and knows no models."""
