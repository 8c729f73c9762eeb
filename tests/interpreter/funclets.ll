; only: interpreter
; run: @f() == 5
@type = constant i8 0
@other = constant i8 1
@state = global i32 0
declare void @__cxa_throw(ptr, ptr, ptr)
declare i32 @personality(...)

define i32 @f() personality ptr @personality {
  invoke void @__cxa_throw(ptr @state, ptr @type, ptr null) to label %never unwind label %clean
clean:
  %cleanup = cleanuppad within none []
  store i32 5, ptr @state
  cleanupret from %cleanup unwind label %choose
choose:
  %switch = catchswitch within none [label %wrong, label %right] unwind to caller
wrong:
  %first = catchpad within %switch [ptr @other]
  catchret from %first to label %never
right:
  %second = catchpad within %switch [ptr @type]
  catchret from %second to label %done
done:
  %state = load i32, ptr @state
  ret i32 %state
never:
  unreachable
}
