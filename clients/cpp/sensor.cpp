// A simulated oven that warms by 0.5 degrees a second, and reports 20 times a second.
#include <chrono>
#include <iostream>
#include <limits>
#include <random>
#include <string>
#include <thread>

#include <msgpack.hpp>
#include <zmq.hpp>

struct Sample {
    long seq;
    double t;  // a float can't hold a time since 1970
    double temp;
    MSGPACK_DEFINE_MAP(seq, t, temp);
};

static double now() {
    return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

int main(int argc, char** argv) try {
    if (argc < 3) {
        std::cerr << "usage: sensor ENDPOINT TOPIC [COUNT]\n";
        return 2;
    }
    const std::string topic = argv[2];
    const long count = argc > 3 ? std::stol(argv[3]) : std::numeric_limits<long>::max();

    // A PUB drops what it sends before fitd has subscribed. An XPUB can wait for that.
    zmq::context_t context;
    zmq::socket_t socket(context, zmq::socket_type::xpub);
    socket.set(zmq::sockopt::linger, 1000);
    socket.bind(argv[1]);
    zmq::message_t subscription;
    (void)socket.recv(subscription);

    std::default_random_engine random;
    std::uniform_real_distribution<double> noise(-0.01, 0.01);
    const double start = now();
    for (long seq = 0; seq < count; ++seq) {
        const double t = now();
        msgpack::sbuffer payload;
        msgpack::pack(payload, Sample{seq, t, 20 + 0.5 * (t - start) + noise(random)});
        socket.send(zmq::buffer(topic), zmq::send_flags::sndmore);
        socket.send(zmq::buffer(payload.data(), payload.size()), zmq::send_flags::none);
        while (socket.recv(subscription, zmq::recv_flags::dontwait)) {}  // later subscriptions would pile up
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
} catch (const std::exception& error) {
    std::cerr << "sensor: " << error.what() << '\n';
    return 1;
}
