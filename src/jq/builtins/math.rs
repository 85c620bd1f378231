//! jq's functions from C's mathematics library.

use super::{Native, define};
use crate::jq::limits;
use crate::jq::value::{Number, Outcome, Stop, Value};

/// A builtin that is a function of its input.
macro_rules! unary {
    ($name:literal, $function:expr) => {
        define($name, 0, |input, _| Ok(Number::whole($function(float(&input)?)).into()))
    };
}

/// A builtin that is a function of its two arguments.
macro_rules! binary {
    ($name:literal, $function:expr) => {
        define($name, 2, |_, given| {
            Ok(Number::whole($function(float(&given[0])?, float(&given[1])?)).into())
        })
    };
}

pub(super) static NATIVES: &[Native] = &[
    define("infinite", 0, |_, _| Ok(f64::INFINITY.into())),
    define("nan", 0, |_, _| Ok(f64::NAN.into())),
    define("isinfinite", 0, |input, _| Ok(input.as_float().is_some_and(f64::is_infinite).into())),
    define("isnan", 0, |input, _| Ok(input.as_float().is_some_and(f64::is_nan).into())),
    define("isnormal", 0, |input, _| Ok(input.as_float().is_some_and(f64::is_normal).into())),
    define("floor", 0, |input, _| rounded(&input, f64::floor)),
    define("ceil", 0, |input, _| rounded(&input, f64::ceil)),
    define("round", 0, |input, _| rounded(&input, f64::round)),
    define("trunc", 0, |input, _| rounded(&input, f64::trunc)),
    define("rint", 0, |input, _| rounded(&input, f64::round_ties_even)),
    define("nearbyint", 0, |input, _| rounded(&input, f64::round_ties_even)),
    define("fabs", 0, |input, _| match input.as_number() {
        Some(Number::Integer(integer)) => Ok(Number::Integer(integer.abs()).into()),
        _ => Ok(float(&input)?.abs().into()),
    }),
    define("frexp", 0, |input, _| Ok(with_integer(libm::frexp(float(&input)?)))),
    define("lgamma_r", 0, |input, _| Ok(with_integer(libm::lgamma_r(float(&input)?)))),
    define("modf", 0, |input, _| {
        let (fraction, whole) = libm::modf(float(&input)?);
        Ok(Value::from_iter([fraction.into(), whole.into()]))
    }),
    define("fma", 3, |_, given| {
        Ok(libm::fma(float(&given[0])?, float(&given[1])?, float(&given[2])?).into())
    }),
    unary!("sqrt", f64::sqrt),
    unary!("cbrt", f64::cbrt),
    unary!("exp", f64::exp),
    unary!("exp2", f64::exp2),
    unary!("exp10", |power| 10f64.powf(power)),
    unary!("expm1", f64::exp_m1),
    unary!("log", f64::ln),
    unary!("log2", f64::log2),
    unary!("log10", f64::log10),
    unary!("log1p", f64::ln_1p),
    unary!("logb", exponent),
    unary!("significand", significand),
    unary!("sin", f64::sin),
    unary!("cos", f64::cos),
    unary!("tan", f64::tan),
    unary!("asin", f64::asin),
    unary!("acos", f64::acos),
    unary!("atan", f64::atan),
    unary!("sinh", f64::sinh),
    unary!("cosh", f64::cosh),
    unary!("tanh", f64::tanh),
    unary!("asinh", libm::asinh),
    unary!("acosh", |number| if number < 1.0 { f64::NAN } else { libm::acosh(number) }),
    unary!("atanh", libm::atanh),
    unary!("gamma", libm::lgamma),
    unary!("lgamma", libm::lgamma),
    unary!("tgamma", libm::tgamma),
    unary!("erf", libm::erf),
    unary!("erfc", libm::erfc),
    unary!("j0", libm::j0),
    unary!("j1", libm::j1),
    unary!("y0", libm::y0),
    unary!("y1", libm::y1),
    binary!("pow", f64::powf),
    binary!("atan2", f64::atan2),
    binary!("hypot", f64::hypot),
    binary!("copysign", f64::copysign),
    binary!("fmin", libm::fmin),
    binary!("fmax", libm::fmax),
    binary!("fmod", libm::fmod),
    binary!("fdim", libm::fdim),
    binary!("drem", libm::remainder),
    binary!("remainder", libm::remainder),
    binary!("nextafter", libm::nextafter),
    binary!("nexttoward", libm::nextafter),
    binary!("ldexp", scaled),
    binary!("scalbln", scaled),
    binary!("scalb", |number, power: f64| if power.trunc() == power {
        scaled(number, power)
    } else {
        f64::NAN
    }),
    binary!("jn", |order, number| libm::jn(bessel_order(order), number)),
    binary!("yn", |order, number| libm::yn(bessel_order(order), number)),
];

fn float(value: &Value) -> Outcome<f64> {
    value.as_float().ok_or_else(|| Stop::about(value, "number required"))
}

/// An integer is left alone, so that it stays exact.
fn rounded(value: &Value, round: fn(f64) -> f64) -> Outcome {
    Ok(match value.as_number() {
        Some(integer @ Number::Integer(_)) => integer.into(),
        _ => Number::whole(round(float(value)?)).into(),
    })
}

fn with_integer((number, integer): (f64, i32)) -> Value {
    Value::from_iter([number.into(), Value::Integer(integer.into())])
}

fn exponent(number: f64) -> f64 {
    if number == 0.0 || !number.is_finite() {
        number.abs().log2()
    } else {
        libm::ilogb(number).into()
    }
}

fn significand(number: f64) -> f64 {
    libm::frexp(number).0 * 2.0
}

fn scaled(number: f64, power: f64) -> f64 {
    libm::ldexp(number, power as i32)
}

/// A Bessel function takes time in proportion to its order.
fn bessel_order(order: f64) -> i32 {
    limits::spend(order.abs() as usize);
    order as i32
}
