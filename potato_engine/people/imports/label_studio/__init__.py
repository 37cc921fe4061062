"""Label Studio: tasks and a labelling config go out, and its exports come back."""
