STOCK = {"tea": 3, "coffee": 12, "cocoa": 40}


def running_out(params):
    return [product for product, count in STOCK.items() if count < params["minimum"]]
