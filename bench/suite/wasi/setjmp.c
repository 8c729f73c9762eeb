/* The run-time side of setjmp and longjmp by WebAssembly's exceptions. Newer releases of wasi-libc have it as libsetjmp. */

enum { LONGJMP_TAG = 1 };

struct buffer {
    /* Which run of which function called setjmp, and which of its calls that was. */
    void *caller;
    unsigned label;
    struct thrown {
        struct buffer *buffer;
        int value;
    } thrown;
};

void __wasm_setjmp(struct buffer *buffer, unsigned label, void *caller) {
    buffer->caller = caller;
    buffer->label = label;
}

unsigned __wasm_setjmp_test(struct buffer *buffer, void *caller) {
    return buffer->caller == caller ? buffer->label : 0;
}

void __wasm_longjmp(struct buffer *buffer, int value) {
    buffer->thrown = (struct thrown){buffer, value ? value : 1};
    __builtin_wasm_throw(LONGJMP_TAG, &buffer->thrown);
}
