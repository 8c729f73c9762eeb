@x = global i8 0
retrun ; error: expected a top-level definition, found `retrun`
