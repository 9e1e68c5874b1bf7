"""What `smd bench` runs. Its JSON report is the stable interface; this package is not."""
