static long fibonacci(long n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
long kernel(long n) { return fibonacci(n % 16); }
