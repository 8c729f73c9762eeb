//! From Pebble's syntax to IR. Each variable gets a stack slot, which the optimizer turns into registers.

use crate::syntax::{Expr, Function};
use terrace::{Body, Diagnostic, IntPredicate, Module, Opcode, Result, Signature, Type, Value};

pub fn translate(functions: &[Function]) -> Result<Module> {
    let (mut module, signature) = (Module::new(), |count| Signature::new(Type::I64, &vec![Type::I64; count]));
    module.declare("print", &signature(1))?;
    for function in functions {
        module.declare(&function.name, &signature(function.params.len()))?;
    }
    for function in functions {
        module.define(&function.name, &signature(function.params.len()), |body| {
            let mut translator = Translator { body, variables: Vec::new() };
            for (index, name) in function.params.iter().enumerate() {
                translator.bind(name, translator.body.param(index)?)?;
            }
            let result = translator.expression(&function.body)?;
            body.ret(Some(result))
        })?;
    }
    Ok(module)
}

struct Translator<'a, 'b> {
    body: &'a mut Body<'b>,
    /// The slots of those in scope, the innermost last.
    variables: Vec<(String, Value)>,
}

impl Translator<'_, '_> {
    fn number(&self, number: i64) -> Result<Value> {
        self.body.module().int(Type::I64, number)
    }

    fn bind(&mut self, name: &str, value: Value) -> Result<Value> {
        let slot = self.body.alloca(Type::I64)?;
        self.variables.push((name.into(), slot));
        self.body.store(value, slot).map(|()| value)
    }

    fn slot(&self, name: &str) -> Result<Value> {
        let variable = self.variables.iter().rfind(|variable| variable.0 == name);
        variable.map(|variable| variable.1).ok_or_else(|| Diagnostic::invalid(format!("there is no variable `{name}`")))
    }

    fn condition(&mut self, expr: &Expr) -> Result<Value> {
        let value = self.expression(expr)?;
        self.body.icmp(IntPredicate::Ne, value, self.number(0)?)
    }

    fn expression(&mut self, expr: &Expr) -> Result<Value> {
        match expr {
            Expr::Number(number) => self.number(*number),
            Expr::Variable(name) => self.body.load(Type::I64, self.slot(name)?),
            Expr::Let(name, value) => self.expression(value).and_then(|value| self.bind(name, value)),
            Expr::Assign(name, value) => {
                let value = self.expression(value)?;
                self.body.store(value, self.slot(name)?).map(|()| value)
            }
            Expr::Binary(operator, operands) => {
                let (left, right) = (self.expression(&operands[0])?, self.expression(&operands[1])?);
                self.binary(operator, left, right)
            }
            Expr::Call(name, args) => {
                let callee = self.body.module().find(name);
                let callee = callee.ok_or_else(|| Diagnostic::invalid(format!("there is no function `{name}`")))?;
                let args = args.iter().map(|arg| self.expression(arg)).collect::<Result<Vec<_>>>()?;
                self.body.call(callee, &args).map_err(|error| error.context(format_args!("in a call of `{name}`")))
            }
            Expr::If(parts) => {
                let (condition, [then, otherwise, end]) =
                    (self.condition(&parts[0])?, [(); 3].map(|()| self.body.add_block()));
                self.body.cond_br(condition, then, otherwise)?;
                self.body.move_to_end(end)?;
                let result = self.body.phi(Type::I64)?;
                for (block, arm) in [(then, &parts[1]), (otherwise, &parts[2])] {
                    self.body.move_to_end(block)?;
                    let value = self.expression(arm)?;
                    self.body.add_incoming(result, value, self.body.current_block())?;
                    self.body.br(end)?;
                }
                self.body.move_to_end(end).map(|()| result)
            }
            Expr::While(parts) => {
                let [test, inside, end] = [(); 3].map(|()| self.body.add_block());
                self.body.br(test)?;
                self.body.move_to_end(test)?;
                let condition = self.condition(&parts[0])?;
                self.body.cond_br(condition, inside, end)?;
                self.body.move_to_end(inside)?;
                self.expression(&parts[1])?;
                self.body.br(test)?;
                self.body.move_to_end(end).and(self.number(0))
            }
            Expr::Block(statements) => {
                let outer = self.variables.len();
                let last = statements.iter().try_fold(self.number(0)?, |_, statement| self.expression(statement));
                self.variables.truncate(outer);
                last
            }
        }
    }

    fn binary(&mut self, operator: &str, left: Value, right: Value) -> Result<Value> {
        let predicate = match operator {
            "+" => return self.body.binary(Opcode::Add, left, right),
            "-" => return self.body.binary(Opcode::Sub, left, right),
            "*" => return self.body.binary(Opcode::Mul, left, right),
            "/" | "%" => return self.divide(operator, left, right),
            "==" => IntPredicate::Eq,
            "!=" => IntPredicate::Ne,
            "<" => IntPredicate::Slt,
            "<=" => IntPredicate::Sle,
            ">" => IntPredicate::Sgt,
            _ => IntPredicate::Sge,
        };
        let holds = self.body.icmp(predicate, left, right)?;
        self.body.cast(Opcode::ZExt, holds, Type::I64)
    }

    /// `x / 0` is 0 and `x % 0` is `x`. IR's division is undefined for 0, and may overflow for -1, so it sees neither.
    fn divide(&mut self, operator: &str, left: Value, right: Value) -> Result<Value> {
        let one = self.number(1)?;
        let shifted = self.body.binary(Opcode::Add, right, one)?;
        let is_special = self.body.icmp(IntPredicate::Ule, shifted, one)?;
        let divisor = self.body.select(is_special, one, right)?;
        let (usual, special) =
            (self.body.binary(Opcode::SDiv, left, divisor)?, self.body.binary(Opcode::Mul, left, right)?);
        let quotient = self.body.select(is_special, special, usual)?;
        if operator == "/" {
            return Ok(quotient);
        }
        let whole = self.body.binary(Opcode::Mul, quotient, right)?;
        self.body.binary(Opcode::Sub, left, whole)
    }
}
