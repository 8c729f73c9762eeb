define void @f() { ; error: no branch may lead to the entry block
entry:
  br label %entry
}
