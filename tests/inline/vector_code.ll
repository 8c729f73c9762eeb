; Of two callees of one size, only the one that computes on vectors is worth its place.
; passes: inline
; expect: define float @caller
; expect-not: @on_vectors
; expect: call float @on_scalars
declare <4 x float> @step_vectors(<4 x float>)

define <4 x float> @on_vectors(<4 x float> %0) {
  %2 = call <4 x float> @step_vectors(<4 x float> %0)
  %3 = call <4 x float> @step_vectors(<4 x float> %2)
  %4 = call <4 x float> @step_vectors(<4 x float> %3)
  %5 = call <4 x float> @step_vectors(<4 x float> %4)
  %6 = call <4 x float> @step_vectors(<4 x float> %5)
  %7 = call <4 x float> @step_vectors(<4 x float> %6)
  %8 = call <4 x float> @step_vectors(<4 x float> %7)
  %9 = call <4 x float> @step_vectors(<4 x float> %8)
  %10 = call <4 x float> @step_vectors(<4 x float> %9)
  %11 = call <4 x float> @step_vectors(<4 x float> %10)
  %12 = call <4 x float> @step_vectors(<4 x float> %11)
  %13 = call <4 x float> @step_vectors(<4 x float> %12)
  ret <4 x float> %13
}

declare float @step_scalars(float)

define float @on_scalars(float %0) {
  %2 = call float @step_scalars(float %0)
  %3 = call float @step_scalars(float %2)
  %4 = call float @step_scalars(float %3)
  %5 = call float @step_scalars(float %4)
  %6 = call float @step_scalars(float %5)
  %7 = call float @step_scalars(float %6)
  %8 = call float @step_scalars(float %7)
  %9 = call float @step_scalars(float %8)
  %10 = call float @step_scalars(float %9)
  %11 = call float @step_scalars(float %10)
  %12 = call float @step_scalars(float %11)
  %13 = call float @step_scalars(float %12)
  ret float %13
}

define float @caller(<4 x float> %x) {
  %all = call <4 x float> @on_vectors(<4 x float> %x)
  %first = extractelement <4 x float> %all, i64 0
  %result = call float @on_scalars(float %first)
  ret float %result
}
