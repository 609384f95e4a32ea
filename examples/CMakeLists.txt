add_executable(train_spirals train_spirals.cc)
target_link_libraries(train_spirals PRIVATE truepeak::header)
