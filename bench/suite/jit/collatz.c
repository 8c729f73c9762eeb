long kernel(long n) {
  long steps = 0;
  for (n += 1; n != 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
  return steps;
}
