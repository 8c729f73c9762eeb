; An exception runs a cleanup on its way out, passes a handler for another type, and reaches its own.
; prints: cleanup
; prints: caught   42|2a|-1.50

@_ZTIi = external constant ptr
@_ZTIc = external constant ptr
@cleanup = private constant [8 x i8] c"cleanup\00"
@caught = private constant [20 x i8] c"caught %4d|%x|%.2f\0A\00"

declare i32 @puts(ptr)
declare i32 @printf(ptr, ...)
declare ptr @__cxa_allocate_exception(i64)
declare void @__cxa_throw(ptr, ptr, ptr)
declare ptr @__cxa_begin_catch(ptr)
declare void @__cxa_end_catch()
declare i32 @__gxx_personality_v0(...)

define internal void @throws() noinline personality ptr @__gxx_personality_v0 {
  %exception = call ptr @__cxa_allocate_exception(i64 4)
  store i32 42, ptr %exception
  invoke void @__cxa_throw(ptr %exception, ptr @_ZTIi, ptr null) to label %never unwind label %leave
never:
  unreachable
leave:
  %state = landingpad { ptr, i32 } cleanup
  call i32 @puts(ptr @cleanup)
  resume { ptr, i32 } %state
}

define i32 @main() personality ptr @__gxx_personality_v0 {
  invoke void @throws() to label %wrong unwind label %dispatch
dispatch:
  %state = landingpad { ptr, i32 } catch ptr @_ZTIc catch ptr @_ZTIi
  %selector = extractvalue { ptr, i32 } %state, 1
  %wanted = call i32 @llvm.eh.typeid.for.p0(ptr @_ZTIi)
  %matches = icmp eq i32 %selector, %wanted
  br i1 %matches, label %handle, label %wrong
handle:
  %header = extractvalue { ptr, i32 } %state, 0
  %object = call ptr @__cxa_begin_catch(ptr %header)
  %value = load i32, ptr %object
  call void @__cxa_end_catch()
  call i32 (ptr, ...) @printf(ptr @caught, i32 %value, i32 %value, double -1.5)
  ret i32 0
wrong:
  ret i32 1
}
