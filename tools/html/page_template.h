#pragma once

namespace truepeak::html {

// page/page.html with its style and scripts, as cmake/HtmlPage.cmake makes it.
extern "C" const char kPageTemplate[];

}  // namespace truepeak::html
