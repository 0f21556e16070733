#pragma once
namespace std {
using ::va_list;
}
