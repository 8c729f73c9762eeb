%list = type { i8, [1 x %list] } ; error: type `%list` contains itself
