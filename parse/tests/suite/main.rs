mod allocation;
mod delimited;
mod kernels;
mod support;
mod values;
