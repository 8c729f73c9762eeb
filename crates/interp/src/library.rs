//! The few functions of the C and C++ libraries that test programs need.

use crate::calls::Argument;
use crate::memory::{Byte, ObjectKind};
use crate::{ABORTED, Datum, Interpreter, Pointer, Run, Stop, undefined, unsupported};
use terrace_ir::{Align, GlobalId, Type};
use terrace_support::HashMap;

const HEAP_ALIGN: Align = Align(4);

/// The state of the C++ runtime. An exception's header is its object, and it is never destroyed.
#[derive(Default)]
pub(crate) struct Exceptions {
    /// The address of each exception's type.
    types: HashMap<u64, u64>,
    /// The types that have a selector: their place here, plus 1.
    selected: Vec<u64>,
    /// What the next `landingpad` gives.
    landing: Option<(Pointer, i64)>,
    /// The exceptions whose handlers are running.
    caught: Vec<Pointer>,
}

impl Exceptions {
    pub fn type_of(&self, exception: Pointer) -> u64 {
        self.types.get(&exception.address).copied().unwrap_or(0)
    }

    pub fn selector(&mut self, ty: Pointer) -> i64 {
        if !self.selected.contains(&ty.address) {
            self.selected.push(ty.address);
        }
        self.selected.iter().take_while(|&&other| other != ty.address).count() as i64 + 1
    }

    pub fn land(&mut self, exception: Pointer, selector: i64) {
        self.landing = Some((exception, selector));
    }

    pub fn landed(&mut self) -> Datum {
        let (exception, selector) = self.landing.take().expect("only unwinding reaches a pad");
        Datum::Aggregate(vec![Datum::Pointer(exception), Datum::int(32, selector)])
    }
}

impl Interpreter<'_> {
    /// Runs a call of a declaration, whose result has type `ty`.
    pub(crate) fn library_call(&mut self, callee: GlobalId, ty: Type, args: &[Argument]) -> Run<()> {
        let args: Vec<_> = args.iter().map(|arg| arg.value.clone()).collect();
        let exception = match (self.module.global_name(callee), &args[..]) {
            (b"__cxa_throw", [exception, thrown, _]) => {
                let exception = exception.pointer("the exception")?;
                self.exceptions.types.insert(exception.address, thrown.number("the type")?);
                exception
            }
            (b"__cxa_rethrow", []) => *self.exceptions.caught.last().ok_or(ABORTED)?,
            (name, _) => {
                let result = match self.library_function(name, &args)? {
                    _ if ty.is_void() => Datum::VOID,
                    Datum::Bits(bits) if ty.is_int() => Datum::Bits(bits.sext(ty.width())),
                    pointer @ Datum::Pointer(_) if ty.is_ptr() => pointer,
                    _ => return undefined("a library function is called with the wrong result type"),
                };
                return self.complete_call(result);
            }
        };
        self.unwind(exception)
    }

    fn library_function(&mut self, name: &[u8], args: &[Datum]) -> Run<Datum> {
        let text = |pointer: &Datum, limit, is_string| self.memory.text(pointer.pointer("a string")?, limit, is_string);
        let string = |pointer| text(pointer, u64::MAX, true);
        let printed = match (name, args) {
            (b"printf", [format, values @ ..]) => crate::printf::format(&self.memory, &string(format)?, values)?,
            (b"puts", [line]) => [string(line)?, vec![b'\n']].concat(),
            (b"putchar", [character]) => {
                self.output.push(character.number("the character")? as u8);
                return Ok(character.clone());
            }
            (b"strlen", [pointer]) => return Ok(Datum::int(64, string(pointer)?.len() as i64)),
            (b"strcmp", [left, right]) => return Ok(Datum::int(32, string(left)?.cmp(&string(right)?) as i64)),
            (b"memcmp" | b"bcmp" | b"strncmp", [left, right, size]) => {
                let (size, is_string) = (size.number("the length")?, name == b"strncmp");
                return Ok(Datum::int(32, text(left, size, is_string)?.cmp(&text(right, size, is_string)?) as i64));
            }
            (b"strcpy", [to, from]) => {
                let size = Datum::int(64, string(from)?.len() as i64 + 1);
                return self.copy_memory(&[to.clone(), from.clone(), size], false).map(|()| to.clone());
            }
            (b"memcpy" | b"memmove", [to, _, _]) => {
                return self.copy_memory(args, name == b"memmove").map(|()| to.clone());
            }
            (b"memset", [to, _, _]) => return self.fill_memory(args).map(|()| to.clone()),
            (b"exit" | b"_exit", [status]) => return Err(Stop::Exit(status.number("the exit status")? as i32)),
            (b"abort" | b"_ZSt9terminatev", []) => return Err(ABORTED),
            (b"__cxa_begin_catch", [exception]) => {
                self.exceptions.caught.push(exception.pointer("the exception")?);
                return Ok(exception.clone());
            }
            (b"__cxa_end_catch", []) => return self.exceptions.caught.pop().map(Datum::Pointer).ok_or(ABORTED),
            (b"llvm.donothing", []) => return Ok(Datum::VOID),
            _ => return self.heap_function(name, args).map(Datum::Pointer),
        };
        self.output.extend_from_slice(&printed);
        Ok(Datum::int(64, printed.len() as i64))
    }

    fn heap_function(&mut self, name: &[u8], args: &[Datum]) -> Run<Pointer> {
        let mut allocate = |size: u64| self.memory.allocate(ObjectKind::Heap, size, HEAP_ALIGN);
        match (name, args) {
            (b"malloc" | b"_Znwm" | b"_Znam" | b"__cxa_allocate_exception", [size]) => {
                allocate(size.number("the size")?)
            }
            (b"calloc", [count, size]) => {
                let size = count.number("the count")?.saturating_mul(size.number("the size")?);
                allocate(size).and_then(|block| self.memory.fill(block, size, Byte::ZERO).map(|()| block))
            }
            (b"realloc", [old, size]) => {
                let (old, size) = (old.pointer("the block")?, size.number("the size")?);
                let block = allocate(size)?;
                self.memory.copy(block, old, size.min(self.heap_size(old)?))?;
                self.memory.free(old);
                Ok(block)
            }
            (b"free" | b"_ZdlPv" | b"_ZdlPvm" | b"_ZdaPv" | b"_ZdaPvm", [block, ..]) => {
                let block = block.pointer("the block")?;
                self.heap_size(block)?;
                self.memory.free(block);
                Ok(block)
            }
            _ => unsupported(format!("the function `{}` from outside the module", name.escape_ascii())),
        }
    }

    /// The size of a block that may be freed; 0 for null.
    fn heap_size(&self, block: Pointer) -> Run<u64> {
        match self.memory.object_at(block) {
            Some((ObjectKind::Heap, size)) => Ok(size),
            _ if block.address == 0 => Ok(0),
            _ => undefined("freeing what is not the start of a live block of the heap"),
        }
    }
}
