%hidden = type opaque

define void @f() {
  %x = load %hidden, ptr null ; error: must have a size
  ret void
}
