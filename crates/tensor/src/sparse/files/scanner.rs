//! The lines, words and numbers of a text file that is in memory.

use super::*;
use code::Term;

const FIRST_CAPACITY: i64 = 1 << 16;
const BYTE_ORDER_MARK: [u8; 3] = [0xEF, 0xBB, 0xBF];
/// The bytes after the text that may be read.
const PADDING: i64 = 8;

pub struct Scanner<'a, 'm> {
    c: &'a Code<'m>,
    name: Value,
    /// The file's bytes, a line break, and zeros.
    text: Value,
    end: Value,
    /// Always at a word, at the end of a line, or at the end of the file.
    pub at: Var,
}

impl<'a, 'm> Scanner<'a, 'm> {
    pub fn open(c: &'a Code<'m>, name: Value) -> Self {
        let loaded = c.outlined(("load_file", Type::NONE), &[name], |args| {
            let file = opened(c, c.call_c("fopen", Type::POINTER, &[args[0], c.text("rb")]), args[0]);
            let (text, length) = (c.var(c.checked_bytes(c.get(FIRST_CAPACITY))), c.var(0));
            let is_full = || {
                let (room, target) =
                    (c.sub(c.sub(c.length(text), PADDING), length), c.pointer(c.add(c.address(text), length)));
                let count = c.to_index(c.call_c("fread", Type::I64, &[target, c.get(1), room, file]));
                c.advance(length, count);
                c.eq(count, room)
            };
            c.repeat(is_full, || {
                let longer = c.checked_bytes(c.mul(c.length(text), 4));
                c.copy(c.get(length), c.get(text), longer);
                c.free(&[c.get(text)]);
                c.set(text, longer);
            });
            close(c, file, args[0], "read");
            c.each(0, PADDING, |place| {
                c.store(c.select(c.eq(place, 0), i64::from(b'\n'), 0), text, c.add(length, place))
            });
            vec![c.get(text), c.add(length, 1)]
        });
        let this = Self { c, name, text: loaded[0], end: loaded[1], at: c.var(0) };
        let starts_with = |bytes: &[u8]| {
            c.all(bytes.iter().zip(0..).map(|(&byte, place): (_, i64)| c.eq(this.byte(place), i64::from(byte))))
        };
        this.require(
            c.not(c.or(starts_with(&[0xFF, 0xFE]), starts_with(&[0xFE, 0xFF]))),
            "UTF-16 text; save the file as UTF-8",
            &[],
        );
        c.set(this.at, c.select(starts_with(&BYTE_ORDER_MARK), BYTE_ORDER_MARK.len() as i64, 0));
        this
    }

    pub fn free(&self) {
        self.c.free(&[self.text]);
    }

    /// Does `job` in a function of its own, which gets `extra` and may move the scanner.
    fn outlined(&self, job: &'static str, extra: &[Value], body: impl FnOnce(&Self, &[Value]) -> Vec<Value>) -> Values {
        let (c, own) = (self.c, [self.name, self.text, self.end, self.c.get(self.at)]);
        let mut results = c.outlined((job, Type::NONE), &[&own, extra].concat(), |args| {
            let inner = Self { c, name: args[0], text: args[1], end: args[2], at: c.var(args[3]) };
            let results = body(&inner, &args[own.len()..]);
            [results, vec![c.get(inner.at)]].concat()
        });
        c.set(self.at, results.remove(results.len() - 1));
        results
    }

    fn byte(&self, place: impl Term) -> Value {
        self.c.load_index(self.text, place)
    }

    fn is_any(&self, place: impl Term, bytes: &str) -> Value {
        let byte = self.byte(place);
        self.c.any(bytes.bytes().map(|each| self.c.eq(byte, i64::from(each))))
    }

    fn pointer(&self, place: impl Term) -> Value {
        self.c.pointer(self.c.add(self.c.address(self.text), place))
    }

    fn skip_while(&self, holds: impl Fn() -> Value) {
        self.c.repeat(holds, || self.c.advance(self.at, 1));
    }

    fn skip_blanks(&self) {
        self.skip_while(|| self.is_any(self.at, " \t"));
    }

    fn ends_word(&self, place: impl Term) -> Value {
        self.is_any(place, " \t\r\n")
    }

    fn skip_word(&self) {
        self.skip_while(|| self.c.not(self.ends_word(self.at)));
        self.skip_blanks();
    }

    fn ends_line(&self) -> Value {
        self.c.or(self.is_any(self.at, "\r\n#%"), self.is_done())
    }

    pub fn is_done(&self) -> Value {
        self.c.le(self.end, self.at)
    }

    /// Ends the program unless `holds`. `message` may have a `%lu` for each of up to two `numbers`.
    pub fn require(&self, holds: Value, message: &str, numbers: &[Value]) {
        let c = self.c;
        c.when(c.not(holds), || {
            let args =
                [&[c.text(&format!("%s:%lu: error: {message}\n"))], numbers, &[c.get(0); 2][numbers.len()..]].concat();
            let at = c.get(self.at);
            self.outlined("refuse_file", &args, |this, args| {
                // At the end of the file, the last line that has something on it is blamed.
                let (line, place) = (c.var(1), c.var(this.at));
                c.when(this.is_done(), || {
                    c.set(place, c.sub(this.end, 1));
                    c.repeat(|| c.and(c.ne(place, 0), this.ends_word(place)), || c.advance(place, -1));
                });
                c.each(0, place, |place| {
                    let is_bare_return = c.and(this.is_any(place, "\r"), c.not(this.is_any(c.add(place, 1), "\n")));
                    c.advance(line, c.to_index(c.or(this.is_any(place, "\n"), is_bare_return)));
                });
                c.exit_with(args[0], &[this.name, c.get(line), args[1], args[2]]);
                Vec::new()
            });
            c.set(self.at, at);
        });
    }

    pub fn skip_space(&self) {
        self.skip_while(|| self.ends_word(self.at));
    }

    /// Goes past blank lines and comments to the next word.
    pub fn skip_to_data(&self) {
        let c = self.c;
        self.outlined("skip_to_data", &[], |this, _| {
            let is_comment = || {
                this.skip_space();
                this.is_any(this.at, "#%")
            };
            c.repeat(is_comment, || this.skip_while(|| c.not(this.is_any(this.at, "\r\n"))));
            Vec::new()
        });
    }

    /// Goes to the next line with data. This one may have nothing more than a comment after `what`.
    pub fn end_line(&self, what: &str) {
        self.require(self.ends_line(), &format!("expected the end of the line after {what}"), &[]);
        self.skip_to_data();
    }

    /// The number of words in the rest of the line, to whose end it goes.
    pub fn count_words(&self) -> Value {
        let c = self.c;
        self.outlined("count_words", &[], |this, _| {
            let count = c.var(0);
            c.repeat(
                || c.not(this.ends_line()),
                || {
                    this.skip_word();
                    c.advance(count, 1);
                },
            );
            vec![c.get(count)]
        })[0]
    }

    /// Takes the next word if it is `word`, in any letter case.
    pub fn eat(&self, word: &str) -> Value {
        let c = self.c;
        self.outlined("eat_word", &[c.text(word), c.get(word.len() as i64)], |this, args| {
            let is_there =
                c.var(c.eq(c.call_c("strncasecmp", Type::I32, &[this.pointer(this.at), args[0], args[1]]), c.int32(0)));
            c.when(is_there, || c.set(is_there, this.ends_word(c.add(this.at, args[1]))));
            c.when(is_there, || this.skip_word());
            vec![c.get(is_there)]
        })[0]
    }

    /// Takes one of `words`, and returns a flag for each.
    pub fn choice<const N: usize>(&self, words: [&str; N]) -> [Value; N] {
        let (c, is_found) = (self.c, self.c.var(false));
        let flags = words.map(|word| {
            let is_it = c.var(false);
            c.when(c.not(is_found), || c.set(is_it, self.eat(word)));
            c.set(is_found, c.or(is_found, is_it));
            c.get(is_it)
        });
        self.require(
            c.get(is_found),
            &format!("expected {} in the header", words.map(|word| format!("`{word}`")).join(" or ")),
            &[],
        );
        flags
    }

    /// Takes a number without a fraction. Returns its magnitude, whether it is negative, and whether there was one that fits.
    pub fn whole(&self) -> [Value; 3] {
        let c = self.c;
        let results = self.outlined("read_whole", &[], |this, _| {
            let (start, is_negative) = (c.get(this.at), this.is_any(this.at, "-"));
            c.advance(this.at, c.to_index(this.is_any(this.at, "+-")));
            let (first, number, fits) = (c.get(this.at), c.var(0), c.var(true));
            let digit = || c.sub(this.byte(this.at), i64::from(b'0'));
            c.repeat(
                || c.lt(digit(), 10),
                || {
                    let longer = c.inside(number, 10, digit());
                    c.set(fits, c.and(fits, c.and(c.le(number, (u64::MAX / 10) as i64), c.le(digit(), longer))));
                    c.set(number, longer);
                    c.advance(this.at, 1);
                },
            );
            c.branch(c.and(c.ne(this.at, first), this.ends_word(this.at)), |is_plain| {
                if is_plain {
                    return this.skip_blanks();
                }
                // Programs that keep everything in floats write `3.0` or `3e+00`. Such a number is exact up to 2^53.
                c.set(this.at, start);
                let [real, is_real] = this.real(Type::F64);
                let magnitude = c.apply("math.absf", &[real]);
                let is_small = c.compare_floats("ole", magnitude, c.number((1u64 << 53) as f64, Type::F64));
                let whole = c.cast(c.select(is_small, magnitude, c.number(0.0, Type::F64)), Type::I64);
                c.set(fits, c.and(is_real, c.compare_floats("oeq", c.cast(whole, Type::F64), magnitude)));
                c.set(number, c.to_index(whole));
            });
            vec![c.get(number), is_negative, c.get(fits)]
        });
        std::array::from_fn(|result| results[result])
    }

    /// A number from 0 to the largest `index`.
    pub fn size(&self, what: &str) -> Value {
        let (c, [number, is_negative, fits]) = (self.c, self.whole());
        self.require(
            c.all([fits, c.not(is_negative), c.le(number, i64::MAX)]),
            &format!("expected {what}, as a whole number"),
            &[],
        );
        number
    }

    /// Whether the next word is like `inf` or `-nan`.
    pub fn starts_with_letter(&self) -> Value {
        self.is_any(self.c.add(self.at, self.c.to_index(self.is_any(self.at, "+-"))), "iInN")
    }

    /// Takes an `f32` or `f64`. Returns it, and whether there was one.
    pub fn real(&self, ty: Type) -> [Value; 2] {
        let (c, (job, function)) =
            (self.c, if ty == Type::F32 { ("read_f32", "strtof") } else { ("read_f64", "strtod") });
        let results = self.outlined(job, &[], |this, _| {
            let cell = c
                .with(|builder| builder.value_with("memref.alloca", &[&[], &[]], Type::memref(&[1], Type::INDEX), &[]));
            let (number, end) = (c.var(c.number(0.0, ty)), c.var(this.at));
            let is_fortran = || {
                c.set(number, c.call_c(function, ty, &[this.pointer(this.at), c.pointer(c.address(cell))]));
                c.set(end, c.sub(c.load(cell, 0), c.address(this.text)));
                c.and(c.ne(end, this.at), this.is_any(end, "dD"))
            };
            // C would skip line breaks, and knows no `1.5D+03`.
            c.when(c.not(this.ends_line()), || c.repeat(is_fortran, || c.store(i64::from(b'e'), this.text, end)));
            let is_number = c.and(c.ne(end, this.at), this.ends_word(end));
            c.set(this.at, end);
            this.skip_blanks();
            vec![c.get(number), is_number]
        });
        [results[0], results[1]]
    }
}
