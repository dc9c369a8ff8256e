// Prints each result's key, status, value and standard error: at the inputs X, or else at its newest time.
#include <iomanip>
#include <iostream>
#include <iterator>

#include <zmq_addon.hpp>

#include "predict.hpp"

struct Result {
    std::string key, status;
    std::optional<double> t;
    msgpack::object local;  // nil while the fit warms up
    MSGPACK_DEFINE_MAP(key, status, t, local);
};

int main(int argc, char** argv) try {
    if (argc < 3) {
        std::cerr << "usage: subscriber ENDPOINT PREFIX [X...]\n";
        return 2;
    }
    Vector inputs;
    for (int i = 3; i < argc; ++i) inputs.push_back(std::stod(argv[i]));

    zmq::context_t context;
    zmq::socket_t socket(context, zmq::socket_type::sub);
    socket.connect(argv[1]);
    socket.set(zmq::sockopt::subscribe, argv[2]);

    std::cout << std::setprecision(17);
    while (true) {
        std::vector<zmq::message_t> frames;
        (void)zmq::recv_multipart(socket, std::back_inserter(frames));
        const auto payload = msgpack::unpack(frames.at(1).data<char>(), frames.at(1).size());
        const auto result = payload->as<Result>();
        std::optional<Prediction> prediction;
        if (!result.local.is_nil())
            prediction = predict(result.local, inputs.empty() ? Vector{result.t.value()} : inputs);

        std::cout << std::quoted(result.key) << ' ' << result.status;
        if (prediction) {
            std::cout << ' ' << prediction->value << " +- ";
            if (prediction->standard_error) std::cout << *prediction->standard_error;
            else std::cout << "unknown";
        }
        std::cout << std::endl;
    }
} catch (const std::exception& error) {
    std::cerr << "subscriber: " << error.what() << '\n';
    return 1;
}
