"""Tables and figures. They are made from the store alone, with no method or dataset loaded."""
