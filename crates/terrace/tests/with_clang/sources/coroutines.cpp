// Coroutines: generators, symmetric transfer, exceptions, early destruction, alignment, and other threads.
#include <coroutine>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

static int frames = 0;

struct Counted {
    static void *operator new(std::size_t size) {
        frames++;
        return std::aligned_alloc(64, (size + 63) / 64 * 64);
    }
    // Overwriting the frame exposes any use after its end.
    static void operator delete(void *frame, std::size_t size) {
        frames--;
        for (std::size_t i = 0; i < size; i++) static_cast<volatile char *>(frame)[i] = 0x55;
        std::free(frame);
    }
};

struct Loud {
    std::string name;
    ~Loud() { std::printf("~%s\n", name.c_str()); }
};

template <class T> struct Generator {
    struct promise_type : Counted {
        T value;
        Generator get_return_object() { return {Handle::from_promise(*this)}; }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        std::suspend_always yield_value(T next) {
            value = next;
            return {};
        }
        void return_void() {}
        void unhandled_exception() { throw; }
    };
    using Handle = std::coroutine_handle<promise_type>;
    Handle handle;
    Generator(Handle handle) : handle(handle) {}
    Generator(Generator &&other) : handle(std::exchange(other.handle, {})) {}
    ~Generator() {
        if (handle) handle.destroy();
    }
    bool next() {
        handle.resume();
        return !handle.done();
    }
    T &value() { return handle.promise().value; }
};

Generator<long> fibonacci(int count) {
    long a = 0, b = 1;
    for (int i = 0; i < count; i++) {
        co_yield a;
        b += std::exchange(a, b);
    }
}

struct Large {
    long parts[5];
};
struct Pair {
    int first;
    double second;
};

Generator<double> mixed(Large large, Pair pair, std::string text, long double wide) {
    Loud outer{"outer " + text};
    int squares[6];
    for (int i = 0; i < 6; i++) squares[i] = i * i;
    for (int i = 0; i < 5; i++) {
        Loud inner{"inner " + std::to_string(i)};
        switch (i % 3) {
        case 0: co_yield large.parts[i] + pair.second; break;
        case 1: co_yield squares[i + 1] * pair.first; [[fallthrough]];
        default: co_yield double(wide *= 3);
        }
    }
}

struct alignas(64) Aligned {
    int number;
};

Generator<Aligned> aligned() {
    alignas(32) char buffer[32];
    co_yield Aligned{int(reinterpret_cast<std::uintptr_t>(buffer) % 32) + 7};
}

Generator<int> throwing() {
    Loud local{"thrower"};
    for (int i = 0; i < 3; i++) {
        try {
            co_yield i;
            if (i == 1) throw i;
        } catch (int caught) {
            std::printf("inside %d\n", caught);
        }
    }
    throw std::runtime_error("outside");
}

struct [[nodiscard]] Task {
    struct promise_type : Counted {
        std::coroutine_handle<> waiter = std::noop_coroutine();
        long result = 0;
        std::exception_ptr error;
        struct Final : std::suspend_always {
            std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> own) noexcept { return own.promise().waiter; }
        };
        Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
        std::suspend_always initial_suspend() { return {}; }
        Final final_suspend() noexcept { return {}; }
        void return_value(long value) { result = value; }
        void unhandled_exception() { error = std::current_exception(); }
    };
    std::coroutine_handle<promise_type> handle;
    ~Task() { handle.destroy(); }
    bool await_ready() { return false; }
    std::coroutine_handle<> await_suspend(std::coroutine_handle<> waiter) {
        handle.promise().waiter = waiter;
        return handle;
    }
    long await_resume() {
        if (handle.promise().error) std::rethrow_exception(handle.promise().error);
        return handle.promise().result;
    }
};

struct Maybe : std::suspend_always {
    bool await_suspend(std::coroutine_handle<>) { return false; }
    long await_resume() { return 5; }
};

Task leaf(long number) {
    if (number < 0) throw std::string("negative");
    co_return number + co_await Maybe{};
}

// Without tail calls, this overflows the stack.
Task many() {
    long sum = 0;
    for (long i = 0; i < 1000000; i++) sum += i * 2 + (i % 2 ? co_await leaf(i) : co_await leaf(1) - co_await leaf(i));
    try {
        sum += co_await leaf(-1);
    } catch (const std::string &text) {
        sum += text.size();
    }
    co_return sum;
}

// This one frees its frame before the ramp returns, and gives its result by a conversion.
struct Eager {
    long number;
    struct promise_type : Counted {
        struct Proxy {
            operator Eager() { return {41}; }
        };
        Proxy get_return_object() { return {}; }
        std::suspend_never initial_suspend() { return {}; }
        std::suspend_never final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() { std::terminate(); }
    };
};

struct Elsewhere : std::suspend_always {
    void await_suspend(std::coroutine_handle<> own) { std::thread([own] { own.resume(); }).join(); }
};

static thread_local int marker;

Eager moving(bool moves) {
    marker = 1;
    if (moves) co_await Elsewhere{};
    std::printf("marker %d\n", marker);
}

int main() {
    for (auto numbers = fibonacci(10); numbers.next();) std::printf("%ld ", numbers.value());
    for (int steps : {0, 2, 100}) {
        auto values = mixed({{1, 2, 3, 4, 5}}, {3, 0.5}, "a text too long to be kept inline", 1.5L);
        for (int i = 0; i < steps && values.next(); i++) std::printf("%g\n", values.value());
    }
    {
        auto one = aligned();
        one.next();
        std::printf("%d %d\n", one.value().number, int(reinterpret_cast<std::uintptr_t>(&one.value()) % 64));
        auto failing = throwing();
        try {
            while (failing.next()) std::printf("%d\n", failing.value());
        } catch (const std::exception &error) {
            std::printf("%s, done %d\n", error.what(), failing.handle.done());
        }
        Task task = many();
        task.handle.resume();
        std::printf("%ld %d\n", task.await_resume(), task.handle.done());
    }
    for (bool moves : {false, true}) std::printf("%ld\n", moving(moves).number);
    std::printf("frames %d\n", frames);
}
