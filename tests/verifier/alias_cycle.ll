@a = alias i8, ptr @b ; error: aliases cannot form a cycle
@b = alias i8, ptr @a
