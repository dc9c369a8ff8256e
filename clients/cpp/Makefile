CXXFLAGS ?= -O2 -Wall -Wextra
override CXXFLAGS += -std=c++17 -DMSGPACK_NO_BOOST
LDLIBS = -lzmq

all: sensor subscriber

subscriber: subscriber.cpp predict.hpp
	$(LINK.cpp) $< $(LDLIBS) -o $@
