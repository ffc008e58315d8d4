"""What `empjax benchmark` and `empjax accelerator` measure."""
