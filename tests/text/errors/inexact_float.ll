@x = global float 0.1 ; error: expected a number that `float` can hold exactly
